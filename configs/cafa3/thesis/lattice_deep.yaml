# The labeller and meet convolutions, four layers deep. See docs/thesis-proteins.md.
trainer: {default_root_dir: runs/cafa3/thesis/lattice_deep, max_epochs: 200}
data: data.yml
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder: poset_sol.encoders.DilatedCNN
    head:
      class_path: poset_sol.heads.LatticeHead
      init_args: {depth: 4, consistency: none}

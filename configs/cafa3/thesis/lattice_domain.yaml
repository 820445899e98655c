# The labeller and a meet convolution, learned on the terms. See docs/thesis-proteins.md.
trainer: {default_root_dir: runs/cafa3/thesis/lattice_domain, max_epochs: 200}
data: data.yml
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder: poset_sol.encoders.DilatedCNN
    head:
      class_path: poset_sol.heads.LatticeHead
      init_args: {domain: lattice, consistency: none}

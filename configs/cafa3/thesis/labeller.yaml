# The full-size labeller alone. See docs/thesis-proteins.md.
trainer: {default_root_dir: runs/cafa3/thesis/labeller, max_epochs: 200}
data: data.yml
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder: poset_sol.encoders.DilatedCNN
    head:
      class_path: poset_sol.heads.FlatHead
      init_args: {consistency: none}

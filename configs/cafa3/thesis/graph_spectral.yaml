# The labeller and a spectral layer with free multipliers. See docs/graph-networks.md.
trainer: {default_root_dir: runs/cafa3/thesis/graph_spectral, max_epochs: 200}
data: data.yml
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder: poset_sol.encoders.DilatedCNN
    head:
      class_path: poset_sol.heads.SpectralHead
      init_args: {consistency: none}

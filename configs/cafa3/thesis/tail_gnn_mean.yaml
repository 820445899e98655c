# The labeller and Tail-GNN with mean aggregation. See docs/thesis-proteins.md.
trainer: {default_root_dir: runs/cafa3/thesis/tail_gnn_mean, max_epochs: 200}
data: data.yml
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder: poset_sol.encoders.DilatedCNN
    head:
      class_path: poset_sol.heads.TailGNNHead
      init_args: {aggregation: mean, consistency: none}

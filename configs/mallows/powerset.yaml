# The thesis's 4.3.1: its single layer, then a linear map to all 64 sets of rankings and a
# convolution on that powerset. With more items, set --model.head.max_size.
seed_everything: 0
trainer:
  default_root_dir: runs/mallows/powerset
  max_epochs: 10
data:
  class_path: poset_sol.datamodules.MallowsDataModule
  init_args:
    num_items: 3
    num_references: 2
    dispersion: 0.4
    fit_dispersion: [0.2, 0.7]
model:
  class_path: poset_sol.tasks.RankingTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MeetJoinLayer
    head:
      class_path: poset_sol.heads.PowersetHead
    lr: 0.04
    schedule: cosine

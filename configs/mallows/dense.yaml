# The thesis's baseline: one fully connected layer. At 8 items it would have 1.6 billion weights.
seed_everything: 0
trainer:
  default_root_dir: runs/mallows/dense
  max_epochs: 10
data:
  class_path: poset_sol.datamodules.MallowsDataModule
  init_args:
    num_items: 4
    dispersion: 0.6
    fit_dispersion: [0.5, 0.95]
    batch_size: 128
model:
  class_path: poset_sol.tasks.RankingTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.DenseFilter
    loss: binary
    lr: 0.03
    schedule: cosine

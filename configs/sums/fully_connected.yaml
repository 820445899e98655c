# Sums on a powerset (thesis 3.3.1): the fully connected baseline.
seed_everything: 0
trainer:
  default_root_dir: runs/sums/fully_connected
  max_epochs: 10
data:
  class_path: poset_sol.datamodules.SumsDataModule
  init_args:
    num_items: 8
model:
  class_path: poset_sol.tasks.RegressionTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.DenseFilter
    lr: 0.3
    schedule: cosine

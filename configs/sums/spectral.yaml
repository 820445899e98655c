# Sums on a powerset (thesis 3.3.1): one MeetConv that learns its frequency response.
# The layer scales its weights down by the order's amplification, hence the large rate.
seed_everything: 0
trainer:
  default_root_dir: runs/sums/spectral
  max_epochs: 10
data:
  class_path: poset_sol.datamodules.SumsDataModule
  init_args:
    num_items: 8
model:
  class_path: poset_sol.tasks.RegressionTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.SingleFilter
      init_args:
        domain: spectral
    lr: 10
    schedule: cosine

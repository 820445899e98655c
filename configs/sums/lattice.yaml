# Sums on a powerset (thesis 3.3.1): one MeetConv that learns its filter.
# The layer divides its weights by the number of sets, hence the large rate.
seed_everything: 0
trainer:
  default_root_dir: runs/sums/lattice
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
        domain: lattice
    lr: 100
    schedule: cosine

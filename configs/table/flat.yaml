# The baseline: the network of hierarchy.yaml with an output for every label, and no vote. The order
# only caps each score by its ancestors. It keeps the weights that validate best.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/table/flat
  max_epochs: 60
  max_steps: 20000
  check_val_every_n_epoch: 10
data:
  class_path: poset_sol.datamodules.TableDataModule
  init_args:
    batch_size: 256
    min_batches: 6
model:
  class_path: poset_sol.tasks.TableTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.NoisyMLP
    head:
      class_path: poset_sol.heads.FlatHead
      init_args:
        consistency: min
    lr: 0.006
    weight_decay: 2.0
    schedule: cosine
    vote: 0
    min_rows: 0

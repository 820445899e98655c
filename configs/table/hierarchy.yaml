# One recipe for any table whose labels form a hierarchy: see docs/hierarchies.md.
# It trains on every row, those of --data.val too. To validate, give --data.train_on_val false.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/table/hierarchy
  max_epochs: 60
  max_steps: 20000
  check_val_every_n_epoch: 10
data:
  class_path: poset_sol.datamodules.TableDataModule
  init_args:
    train_on_val: true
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

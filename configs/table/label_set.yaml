# A distribution over sets of labels, for a table with any number of them: see docs/label-sets.md.
# It trains on every row for a fixed schedule. With --data.val or --data.val_fraction, it keeps the
# weights whose validation loss is least.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/table/label_set
  max_epochs: 60
  max_steps: 20000
data:
  class_path: poset_sol.datamodules.TableDataModule
  init_args:
    val_fraction: 0
    batch_size: 128
model:
  class_path: poset_sol.tasks.LabelSetTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.NoisyMLP
      init_args:
        hidden: [512]
        noise: 0.8
    head:
      class_path: poset_sol.heads.LabelSetHead
      init_args:
        gain: 15
    lr: 0.004
    weight_decay: 0.5
    schedule: cosine

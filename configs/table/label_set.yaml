# A distribution over sets of labels, for a table with any number of them: see docs/label-sets.md.
# It trains on every row for a fixed schedule. With --data.val or --data.val_fraction, it keeps the
# weights whose validation loss is least.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/table/label_set
  max_epochs: 50
data:
  class_path: poset_sol.datamodules.TableDataModule
  init_args:
    val_fraction: 0
    batch_size: 64
model:
  class_path: poset_sol.tasks.LabelSetTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MLP
      init_args:
        hidden: [512]
        dropout: 0.6
        input_dropout: 0.3
    head:
      class_path: poset_sol.heads.LabelSetHead
      init_args:
        gain: 15
    lr: 0.002
    weight_decay: 2
    schedule: cosine

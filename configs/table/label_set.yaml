# A distribution over sets of labels, for a table with any number of them: see docs/label-sets.md.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/table/label_set
  max_epochs: 40
data:
  class_path: poset_sol.datamodules.table.TableDataModule
  init_args:
    batch_size: 64
model:
  class_path: poset_sol.tasks.label_set.LabelSetTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MLP
      init_args:
        hidden: [512]
        dropout: 0.6
        input_dropout: 0.25
    lr: 0.0015
    weight_decay: 0.05
    schedule: cosine

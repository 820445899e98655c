# As flat.yaml, with a hidden layer between the frozen features and the head.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/voc/flat_hidden
  max_epochs: 20
  check_val_every_n_epoch: 20  # The rate falls to zero, so the last weights are kept.
checkpoint:
  monitor: val/map
data:
  class_path: poset_sol.datamodules.VOCDataModule
  init_args:
    root: data/voc
    backbone: resnet18.a1_in1k
    batch_size: 128
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MLP
      init_args:
        hidden: [512]
        input_dropout: 0.3
        dropout: 0.6
    head:
      class_path: poset_sol.heads.FlatHead
    lr: 0.003
    weight_decay: 0.05
    schedule: cosine

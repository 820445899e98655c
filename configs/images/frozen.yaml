# Your images and a table of their labels (--data.train), on a frozen network's cached features.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/images/frozen
  max_epochs: 20
checkpoint:
  monitor: val/map
data:
  class_path: poset_sol.datamodules.ImageDataModule
  init_args:
    backbone: resnet18.a1_in1k
    batch_size: 32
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
    lr: 0.0015
    weight_decay: 0.05
    schedule: cosine

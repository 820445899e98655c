# As frozen.yaml, with a distribution over whole sets of labels.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/images/label_set
  max_epochs: 20
checkpoint:
  monitor: val/map
data:
  class_path: poset_sol.datamodules.ImageDataModule
  init_args:
    backbone: resnet18.a1_in1k
    batch_size: 32
model:
  class_path: poset_sol.tasks.LabelSetTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MLP
      init_args:
        hidden: [512]
        input_dropout: 0.3
        dropout: 0.6
    head:
      class_path: poset_sol.heads.LabelSetHead
      init_args:
        gain: 30
    lr: 0.0015
    weight_decay: 0.05
    schedule: cosine

# The thesis's head, on a frozen ResNet-18. With over 16 classes, the task caps the sets' size.
seed_everything: 0
patience: null
trainer:
  default_root_dir: runs/voc/powerset
  max_epochs: 15
  check_val_every_n_epoch: 15  # The rate falls to zero, so the last weights are kept.
checkpoint:
  monitor: val/map
data:
  class_path: poset_sol.datamodules.VOCDataModule
  init_args:
    root: data/voc
    backbone: resnet18.a1_in1k
    batch_size: 128
model:
  class_path: poset_sol.tasks.LabelSetTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MLP
      init_args:
        hidden: []
        input_dropout: 0.15
    head:
      class_path: poset_sol.heads.PowersetHead
    lr: 0.02
    weight_decay: 0.05
    schedule: cosine

# Your images and a table of their labels (--data.train), with the whole network trained.
seed_everything: 0
trainer:
  default_root_dir: runs/images/fine_tune
  max_epochs: 20
checkpoint:
  monitor: val/map
data:
  class_path: poset_sol.datamodules.ImageDataModule
  init_args:
    backbone: resnet18.a1_in1k
    fine_tune: true
    batch_size: 32
    num_workers: 2
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.TimmEncoder
      init_args:
        lr_scale: 0.1
    head:
      class_path: poset_sol.heads.FlatHead
    lr: 0.003
    weight_decay: 0.05
    schedule: cosine

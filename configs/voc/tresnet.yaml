# The thesis's baseline, for a GPU: TResNet-L at 448 px, fine-tuned with the asymmetric loss.
# The rates are untuned.
seed_everything: 0
trainer:
  default_root_dir: runs/voc/tresnet
  max_epochs: 20
checkpoint:
  monitor: val/map
data:
  class_path: poset_sol.datamodules.VOCDataModule
  init_args:
    root: data/voc
    backbone: tresnet_l.miil_in1k_448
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
      class_path: poset_sol.heads.AsymmetricHead
    lr: 0.001
    weight_decay: 0.05
    schedule: cosine

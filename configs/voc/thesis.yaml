# The thesis's experiment, for a GPU: TResNet-L at 448 px under its powerset head, fine-tuned on ten
# random classes. --data.subset numbers the draw. The thesis gives no rates, and these are untuned.
seed_everything: 0
trainer:
  default_root_dir: runs/voc/thesis
  max_epochs: 20
checkpoint:
  monitor: val/map
data:
  class_path: poset_sol.datamodules.VOCDataModule
  init_args:
    root: data/voc
    backbone: tresnet_l.miil_in1k_448
    fine_tune: true
    num_classes: 10
    batch_size: 32
    num_workers: 2
model:
  class_path: poset_sol.tasks.LabelSetTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.TimmEncoder
      init_args:
        lr_scale: 0.1
    head:
      class_path: poset_sol.heads.PowersetHead
    lr: 0.001
    weight_decay: 0.05
    schedule: cosine

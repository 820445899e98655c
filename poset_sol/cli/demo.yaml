# A small lattice CNN on generated proteins. It needs no files and no flags.
seed_everything: 0
trainer:
  default_root_dir: runs/demo
  accelerator: cpu
  max_epochs: 10
data:
  class_path: poset_sol.datamodules.GeneratedProteinDataModule
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.DilatedCNN
      init_args:
        channels: [96]
        kernel_size: 7
        pooling: max
        normalize: true
    head:
      class_path: poset_sol.heads.LatticeHead
      init_args:
        channels: 4
        width: 8
    lr: 0.01
    schedule: cosine

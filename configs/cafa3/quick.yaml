# A narrow labeller with a lattice head, on CAFA3 Molecular Function: about ten minutes on two cores.
seed_everything: 0
trainer:
  default_root_dir: runs/cafa3/quick
  max_epochs: 12
data:
  class_path: poset_sol.datamodules.ProteinDataModule
  init_args:
    root: data/cafa3
    namespace: molecular_function
    min_count: 25
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.DilatedCNN
      init_args:
        embedding: 12
        channels: [256]
        kernel_size: 9
        downsample: 32
        pooling: max
        normalize: true
    head:
      class_path: poset_sol.heads.LatticeHead
      init_args:
        channels: 4
        width: 4
    lr: 0.005
    weight_decay: 0.05
    schedule: cosine

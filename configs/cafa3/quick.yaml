# A small labeller with a lattice head, on CAFA3 Molecular Function: about ten minutes on two cores.
# In that time one layer of motif detectors under a maximum learns more than a deeper stack.
seed_everything: 0
trainer:
  default_root_dir: runs/cafa3/quick
  max_epochs: 15
data:
  class_path: poset_sol.datamodules.ProteinDataModule
  init_args:
    root: data/cafa3
    namespace: molecular_function
    min_count: 25
    crop: 500
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.DilatedCNN
      init_args:
        embedding: 8
        channels: [512]
        kernel_size: 9
        downsample: 32
        pooling: max
        normalize: true
        dropout: 0.1
    head:
      class_path: poset_sol.heads.LatticeHead
      init_args:
        channels: 4
        width: 4
    lr: 0.005
    weight_decay: 0.05
    schedule: cosine

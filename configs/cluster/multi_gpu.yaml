# Every GPU of a machine, in mixed precision. Give it after any other config:
#   poset-sol fit --config configs/cafa3/thesis/lattice.yaml --config configs/cluster/multi_gpu.yaml
# data.batch_size is then per GPU. Before Ampere, add --trainer.precision 16-mixed.
trainer:
  accelerator: gpu
  devices: auto
  strategy: ddp
  precision: bf16-mixed

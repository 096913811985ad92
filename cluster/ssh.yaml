# A Ray cluster of your own machines, on a network that you trust. Nothing here starts or stops a machine.
# Each needs SSH with this key, rsync, and the same Python and foldsweep on the PATH of a login shell.
#
#   ray up ssh.yaml
#   ray submit ssh.yaml sweep.py
cluster_name: foldsweep-ssh

provider:
  type: local
  head_ip: YOUR_HEAD_IP
  worker_ips: [YOUR_WORKER_IP]   # as the head reaches them; [] for one machine

auth:
  ssh_user: YOUR_USER
  ssh_private_key: YOUR_KEY_FILE   # Ray copies it to the head, so make one for this cluster

setup_commands:
  - foldsweep --version

# `ray stop` ends every Ray process of this user on the machine.
head_start_ray_commands:
  - ray stop
  # A head with no GPU offers no cores either, so that no cell settles for them while the workers join.
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
    $(nvidia-smi -L >/dev/null 2>&1 || echo --num-cpus=0)
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

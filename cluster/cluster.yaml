# A Ray cluster on AWS: a small head that runs no cells, and spot GPU workers that come and go with the queue.
# Replace each YOUR_... here and in the two policies; `foldsweep doctor cluster.yaml` lists those left.
#
#   ray up cluster.yaml
#   ray submit cluster.yaml sweep.py
cluster_name: foldsweep   # head-policy.json names it too
max_workers: 8
idle_timeout_minutes: 2   # a worker with no cell is released after this long

provider:
  type: aws
  region: us-east-1       # the bucket's; it is also in the image's name and in run_options
  # true: the head stops and `ray up` starts it again. false: it is terminated, and its disk with it.
  cache_stopped_nodes: true

auth:
  ssh_user: ubuntu

docker:
  image: YOUR_ACCOUNT.dkr.ecr.us-east-1.amazonaws.com/foldsweep:0.1.1   # built from the Dockerfile
  container_name: foldsweep
  run_options:
    - --init
    - --ulimit nofile=65536:65536
    - --env AWS_DEFAULT_REGION=us-east-1
  head_run_options:
    # The head stops the cluster once a sweep is done, and after this many idle minutes in any other case.
    - --env FOLDSWEEP_IDLE_MINUTES=30
  worker_run_options:
    # Cells checkpoint as soon as EC2 gives notice there.
    - --env FOLDSWEEP_SPOT_METADATA=http://169.254.169.254

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: YOUR_AMI   # Ubuntu with Docker, the AWS CLI, the NVIDIA driver (580 or later) and its container toolkit
      IamInstanceProfile: {Name: foldsweep-head}
      SecurityGroupIds: [YOUR_SECURITY_GROUP]   # without one, Ray opens SSH to the world
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        # The image, and the datasets while they are prepared.
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
      # A new machine powers itself off after 25 minutes without Ray, as when `ray up` fails.
      UserData: &power-off-without-ray |
        #!/bin/sh
        (
          quiet=0
          while [ "$quiet" -lt 25 ]; do
            sleep 60
            if pgrep -x raylet; then quiet=0; else quiet=$((quiet + 1)); fi
          done
          shutdown -h now
        ) </dev/null >/dev/null 2>&1 &

  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}   # Ray fills in the cores, the memory and the GPUs
    node_config:
      InstanceType: g5.2xlarge
      ImageId: YOUR_AMI
      IamInstanceProfile: {Name: foldsweep-worker}
      SecurityGroupIds: [YOUR_SECURITY_GROUP]
      MetadataOptions: {HttpTokens: required}
      InstanceMarketOptions: {MarketType: spot}   # remove this line for on-demand instances
      InstanceInitiatedShutdownBehavior: terminate
      BlockDeviceMappings:
        # The image, prepared data, weights, and checkpoints on their way to the bucket.
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
      UserData: *power-off-without-ray   # only the head releases workers, and it could be lost

initialization_commands:
  - >-
    aws ecr get-login-password --region us-east-1
    | docker login --username AWS --password-stdin YOUR_ACCOUNT.dkr.ecr.us-east-1.amazonaws.com

# The image has everything. Left out, these keys would make Ray install packages of its own choice.
setup_commands:
  - ray --version | grep -F 2.61.0 && python --version | grep -F "Python 3.11."
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - python -m orchestrator.cloud.idle   # the idle minutes count from here, even if no sweep is ever submitted
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

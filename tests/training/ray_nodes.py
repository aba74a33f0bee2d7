"""Runs a Ray head until its input ends, and prints its address.

For each line of input it brings the live worker nodes up to two, and prints their process ids.
"""

import sys

from ray.cluster_utils import Cluster

SMALL = {"num_gpus": 0, "object_store_memory": 80_000_000, "dashboard_agent_listen_port": 0}


def get_raylet(node):
    return node.all_processes["raylet"][0].process


if __name__ == "__main__":
    cluster = Cluster()
    cluster.add_node(num_cpus=0, include_dashboard=False, **SMALL)
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        for node in [node for node in cluster.worker_nodes if get_raylet(node).poll() is not None]:
            cluster.remove_node(node, allow_graceful=False)
        while len(cluster.worker_nodes) < 2:
            cluster.add_node(num_cpus=1, **SMALL)
        print(*(get_raylet(node).pid for node in cluster.worker_nodes), flush=True)
    cluster.shutdown()

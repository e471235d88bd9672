"""The pages of a cluster, of a node and of a cluster's report, and the charts of a job."""

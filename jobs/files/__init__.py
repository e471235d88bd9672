"""Files: the browser, editor and transfers for a whole cluster, which My Jobs also uses for a job."""

python3 -u workload.py --cores "@cores" --megabytes 200 --seconds 30

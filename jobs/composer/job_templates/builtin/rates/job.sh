python3 -u rates.py

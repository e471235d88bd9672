"""What Jobdeck runs inside a job, so that it works while the portal is off.

`legs` continues a job past its time limit, and `submits` records the jobs that a job submits. Both
keep their files in the run's marker, which is the private folder that holds its submit ticket.
"""

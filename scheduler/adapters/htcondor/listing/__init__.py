"""Reads HTCondor's ClassAds as the records of jobs and of batches."""

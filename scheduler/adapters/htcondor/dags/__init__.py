"""Reads DAG files and what DAGMan writes about them, and submits and holds DAGs."""

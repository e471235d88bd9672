"""Torque, through its command-line programs."""

from scheduler.adapters.torque.adapter import TorqueAdapter

__all__ = ["TorqueAdapter"]

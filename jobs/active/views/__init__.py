"""The pages of Active Jobs and History, a job's page, and the dialogs that control jobs."""

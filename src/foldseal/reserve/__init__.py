"""The lock and the ledger of a study that keeps a reserve."""

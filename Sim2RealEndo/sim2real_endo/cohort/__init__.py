"""Many scans: from a list of CTs to colons and datasets, split by patient."""

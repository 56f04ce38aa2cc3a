"""The session loop, its stage cache and the records that it leaves."""

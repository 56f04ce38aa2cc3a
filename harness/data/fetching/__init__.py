"""Downloading the KILT release."""

"""Replenishment policies, lot sizing and supplier constraints."""

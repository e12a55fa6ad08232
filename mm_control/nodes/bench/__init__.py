"""The processes of `mm bench live`, other than the stack."""

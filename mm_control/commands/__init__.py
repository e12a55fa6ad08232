"""The commands of `mm`. Each imports what it needs as it runs, so none waits for another's."""

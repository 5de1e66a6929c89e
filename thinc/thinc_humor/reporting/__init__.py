"""Every sentence, table and figure that a user reads. This package formats results and decides nothing."""

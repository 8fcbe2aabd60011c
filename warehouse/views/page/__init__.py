"""The data that the report's page holds. Its script, in ../assets, only arranges and draws it."""

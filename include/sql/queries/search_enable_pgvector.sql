-- Creates pgvector where the server has it and the role may. The caller looks whether it worked.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector') THEN
        CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA xbook_store;
    END IF;
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR invalid_parameter_value THEN
    NULL;
END $$

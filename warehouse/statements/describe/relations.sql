-- Each table and view of the warehouse, with its columns in order.
with listed as (
    select
        database_name,
        schema_name,
        table_name,
        'table' as kind,
        comment as description
    from duckdb_tables()
    union all
    select
        database_name,
        schema_name,
        view_name as table_name,
        'view' as kind,
        comment as description
    from duckdb_views()
)

select
    schema_name,
    table_name,
    listed.kind,
    coalesce(listed.description, '') as description,
    list(fields.column_name order by fields.column_index) as column_names,
    list(fields.data_type order by fields.column_index) as column_types,
    list(fields.comment order by fields.column_index) as column_descriptions
from listed
inner join duckdb_columns() as fields using (database_name, schema_name, table_name)
where database_name = 'warehouse' and schema_name in ('main', 'staging')
group by all

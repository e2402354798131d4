-- workflow=dim_product
--  loadType=incremental
--  logDrivenType=upstream
--  upstream=ods_products

-- step=create
-- target=postgres
--  connectionName=dw
--  tableName=dim_product
-- writeMode=execute
-- Makes the table on the first run.
create table if not exists "dim_product" (
  "sku" text,
  "title" text,
  "changed_at" timestamp,
  dim_key bigint primary key,
  updated_time timestamp
);
-- Facts point to -1 for a value that is unknown here, and to -99 when they have none.
insert into "dim_product" (dim_key)
select seed from (select -1 as seed union all select -99) seeds
where seed not in (select dim_key from "dim_product");

-- step=existing
-- source=postgres
--  connectionName=dw
--  tableName=dim_product
-- target=temp
--  tableName=existing
-- Reads the dimension as it is.
select * from "dim_product" where dim_key > 0;

-- step=shape
-- target=temp
--  tableName=incoming
-- Gives the incoming rows the dimension's types.
select * from existing limit 0;

-- step=incoming
-- source=postgres
--  connectionName=dw
--  tableName=ods_products
--  options
--   idColumn=sku
--   sortColumn=updated_time
--   column.sku.qualityCheckRules=null check
--   column.updated_time.qualityCheckRules=null check
-- target=temp
--  tableName=incoming
-- writeMode=append
-- Reads and checks the new rows.
select
  "sku",
  "title",
  "changed_at",
  "changed_at" as "updated_time"
from "ods_products"
where load_id = '${DATA_RANGE_START}';

-- step=widen
-- target=temp
--  tableName=existing
-- writeMode=append
-- Gives the stored rows the decimal places of the new ones, so that none is rounded.
select * from incoming limit 0;

-- step=wanted
-- target=temp
--  tableName=wanted
-- Works out the rows that the dimension should have.
select
  coalesce(e.dim_key, (select coalesce(max(dim_key), 0) from existing)
      + row_number() over (partition by e.dim_key is null order by i."sku")) as dim_key,
  i."sku",
  i."title",
  i."changed_at",
  i.updated_time
from incoming i
left join existing e on i."sku" = e."sku"
where e.dim_key is null or i.updated_time >= e.updated_time;

-- step=merge
-- target=postgres
--  connectionName=dw
--  tableName=dim_product
--  primaryKeys=dim_key
-- writeMode=upsert
-- Writes the rows that are new or have changed.
select w.* from wanted w
anti join existing e on w.dim_key = e.dim_key
  and w."sku" is not distinct from e."sku"
  and w."title" is not distinct from e."title"
  and w."changed_at" is not distinct from e."changed_at"
  and w.updated_time is not distinct from e.updated_time;

-- workflow=fact_orders
--  loadType=incremental
--  logDrivenType=upstream
--  upstream=ods_orders
--  dependsOn=dim_customer, dim_product

-- step=create
-- target=postgres
--  connectionName=dw
--  tableName=fact_orders
-- writeMode=execute
-- Makes the table on the first run.
create table if not exists "fact_orders" (
  "order_id" bigint,
  "customer_key" bigint,
  "product_key" bigint,
  "total" decimal(12,2) /* In euros */,
  "placed_at" timestamp,
  "changed_at" timestamp,
  primary key ("order_id")
);

-- step=incoming
-- source=postgres
--  connectionName=dw
--  tableName=ods_orders
--  options
--   idColumn=order_id
--   sortColumn=changed_at
--   column.order_id.qualityCheckRules=null check
--   column.total.qualityCheckRules=null check, negative check
-- target=temp
--  tableName=incoming
-- Reads and checks the new rows.
select
  "id" as "order_id",
  "total",
  "placed_at",
  "changed_at",
  "customer_id" as "customer_key_customer_id",
  "sku" as "product_key_sku",
  coalesce("placed_at", "changed_at") as "event_time"
from "ods_orders"
where load_id = '${DATA_RANGE_START}';

-- step=dim_customer_1
-- source=postgres
--  connectionName=dw
--  tableName=dim_customer
-- target=temp
--  tableName=dim_customer_1
-- The first version also stands for the time before it.
select
  "dim_key",
  "customer_id",
  lag(end_time) over (partition by "customer_id" order by start_time) as "valid_from",
  end_time as "valid_to"
from "dim_customer";

-- step=dim_product_2
-- source=postgres
--  connectionName=dw
--  tableName=dim_product
-- target=temp
--  tableName=dim_product_2
-- Reads the keys of the dimension.
select
  "dim_key",
  "sku"
from "dim_product";

-- step=merge
-- source=temp
--  tableName=incoming
--  options
--   idColumn=order_id
--   column.customer_key.qualityCheckRules=mismatch dim check
--   column.product_key.qualityCheckRules=mismatch dim check
-- target=postgres
--  connectionName=dw
--  tableName=fact_orders
--  primaryKeys=order_id
--  versionColumn=changed_at
-- writeMode=upsert
-- A key is -1 for a value that its dimension lacks, and -99 where there is no value.
select
  f."order_id",
  case when f."customer_key_customer_id" is null then -99 else coalesce(dim_customer_1."dim_key", -1) end as "customer_key",
  case when f."product_key_sku" is null then -99 else coalesce(dim_product_2."dim_key", -1) end as "product_key",
  f."total",
  f."placed_at",
  f."changed_at"
from incoming f
left join "dim_customer_1" on dim_customer_1."customer_id" = f."customer_key_customer_id"
  and coalesce(f.event_time::timestamp >= dim_customer_1.valid_from::timestamp, dim_customer_1.valid_from is null)
  and coalesce(f.event_time::timestamp < dim_customer_1.valid_to::timestamp, true)
left join "dim_product_2" on dim_product_2."sku" = f."product_key_sku";

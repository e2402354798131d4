-- workflow=dim_customer
--  loadType=incremental
--  logDrivenType=upstream
--  upstream=ods_customers

-- step=create
-- target=postgres
--  connectionName=dw
--  tableName=dim_customer
-- writeMode=execute
-- Makes the table on the first run.
create table if not exists "dim_customer" (
  "customer_id" integer,
  "name" text,
  "city" text,
  "phone" text,
  "changed_at" timestamp,
  dim_key bigint primary key,
  updated_time timestamp,
  start_time timestamp,
  end_time timestamp,
  is_latest boolean
);
-- Facts point to -1 for a value that is unknown here, and to -99 when they have none.
insert into "dim_customer" (dim_key)
select seed from (select -1 as seed union all select -99) seeds
where seed not in (select dim_key from "dim_customer");

-- step=existing
-- source=postgres
--  connectionName=dw
--  tableName=dim_customer
-- target=temp
--  tableName=existing
-- Reads the dimension as it is.
select * from "dim_customer" where dim_key > 0;

-- step=shape
-- target=temp
--  tableName=incoming
-- Gives the incoming rows the dimension's types.
select * from existing limit 0;

-- step=incoming
-- source=postgres
--  connectionName=dw
--  tableName=ods_customers
--  options
--   idColumn=customer_id, updated_time
--   sortColumn=updated_time
--   column.customer_id.qualityCheckRules=null check
--   column.updated_time.qualityCheckRules=null check
--   column.name.qualityCheckRules=power null check, empty check
-- target=temp
--  tableName=incoming
-- writeMode=append
-- Reads and checks the new rows.
select
  "id" as "customer_id",
  "name",
  "city",
  "phone",
  "changed_at",
  "changed_at" as "updated_time"
from "ods_customers"
where load_id = '${DATA_RANGE_START}';

-- step=merge
-- target=postgres
--  connectionName=dw
--  tableName=dim_customer
--  primaryKeys=dim_key
-- writeMode=upsert
-- Writes the rows that are new or have changed.
with seen as (
  -- The latest version still held at its updated_time, so it resumes there after a change that arrives late.
  select * from incoming
  union all
  select e.* from existing e
  anti join incoming i on e."customer_id" = i."customer_id" and e.updated_time = i.updated_time
  where e.end_time is null and e.updated_time > e.start_time
), timeline as (
  -- The versions so far, with the incoming rows among them by time.
  select
    e.dim_key,
    coalesce(e."customer_id", i."customer_id") as "customer_id",
    if(i.updated_time is null, e."name", i."name") as "name",
    if(i.updated_time is null, e."city", i."city") as "city",
    if(e.dim_key is null or i.updated_time >= e.updated_time, i."phone", e."phone") as "phone",
    if(e.dim_key is null or i.updated_time >= e.updated_time, i."changed_at", e."changed_at") as "changed_at",
    coalesce(e.start_time, i.updated_time) as start_time,
    greatest(e.updated_time, i.updated_time) as updated_time
  from existing e
  full join seen i on e."customer_id" = i."customer_id" and e.start_time = i.updated_time
), marked as (
  -- A row opens a version if it differs from the one before. Ignored columns take the latest value.
  select
    dim_key, "customer_id", "name", "city", start_time,
    last_value(timeline."phone") over everything as "phone",
    last_value(timeline."changed_at") over everything as "changed_at",
    last_value(timeline.updated_time) over everything as updated_time,
    dim_key is not null
      or lag(start_time) over history is null
      or "name" is distinct from lag("name") over history
      or "city" is distinct from lag("city") over history as opens_version
  from timeline
  window history as (partition by "customer_id" order by start_time),
    everything as (partition by "customer_id" order by timeline.updated_time, start_time
      rows between unbounded preceding and unbounded following)
), wanted as (
  select
    coalesce(marked.dim_key, (select coalesce(max(dim_key), 0) from existing)
      + row_number() over (partition by marked.dim_key is null order by start_time, "customer_id")) as dim_key,
    "customer_id", "name", "city", "phone", "changed_at", updated_time, start_time,
    lead(start_time) over history as end_time,
    lead(start_time) over history is null as is_latest
  from marked
  where opens_version
  window history as (partition by "customer_id" order by start_time)
)
select w.* from wanted w
anti join existing e on w.dim_key = e.dim_key
  and w."customer_id" is not distinct from e."customer_id"
  and w."name" is not distinct from e."name"
  and w."city" is not distinct from e."city"
  and w."phone" is not distinct from e."phone"
  and w."changed_at" is not distinct from e."changed_at"
  and w.updated_time is not distinct from e.updated_time
  and w.end_time is not distinct from e.end_time;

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
-- Each time at which a key was seen, under the lowest dim_key of that key.
create table if not exists "dim_customer_seen" (dim_key bigint, updated_time timestamp, primary key (updated_time, dim_key));
delete from "dim_customer_seen" where not exists (select 1 from "dim_customer" where dim_key > 0);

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

-- step=widen
-- target=temp
--  tableName=existing
-- writeMode=append
-- Gives the stored rows the decimal places of the new ones, so that none is rounded.
select * from incoming limit 0;

-- step=earliest
-- target=variables
-- Finds how far back the new rows reach.
select coalesce(min(updated_time)::string, '9999-12-31 00:00:00') as earliest from incoming;

-- step=seen
-- source=postgres
--  connectionName=dw
--  tableName=dim_customer_seen
-- target=temp
--  tableName=seen
-- Reads when the keys were seen after that.
select * from "dim_customer_seen" where updated_time > '${earliest}';

-- step=wanted
-- target=temp
--  tableName=wanted
-- Works out the rows that the dimension should have.
with times as (
  select "customer_id", updated_time as start_time, false as millrace_is_stored from incoming
  union all select "customer_id", start_time, true from existing
  union all select "customer_id", updated_time, false from existing
  union all select "customer_id", seen.updated_time, false from seen join existing using (dim_key)
), covered as (
  -- Each time once, with the start of the stored version that covers it.
  select distinct "customer_id", start_time, max(if(millrace_is_stored, start_time, null)) over history as millrace_covered_from
  from times
  window history as (partition by "customer_id" order by start_time)
), timeline as (
  -- The values at each time: those of the incoming row, or else of the version that covers the time.
  select
    t."customer_id",
    t.start_time,
    if(e.start_time = t.start_time, e.dim_key, null) as dim_key,
    if(i.updated_time is null, e."name", i."name") as "name",
    if(i.updated_time is null, e."city", i."city") as "city",
    if(i.updated_time is null, e."phone", i."phone") as "phone",
    if(i.updated_time is null, e."changed_at", i."changed_at") as "changed_at"
  from covered t
  left join existing e on t."customer_id" = e."customer_id" and t.millrace_covered_from = e.start_time
  left join incoming i on t."customer_id" = i."customer_id" and t.start_time = i.updated_time
), compared as (
  -- Ignored columns take their latest value.
  select
    dim_key, "customer_id", "name", "city", start_time,
    last_value(timeline."phone") over everything as "phone",
    last_value(timeline."changed_at") over everything as "changed_at",
    max(start_time) over everything as updated_time,
    lag(start_time) over history is null
      or "name" is distinct from lag("name") over history
      or "city" is distinct from lag("city") over history as millrace_is_change
  from timeline
  window history as (partition by "customer_id" order by start_time),
    everything as (partition by "customer_id" order by start_time rows between unbounded preceding and unbounded following)
), runs as (
  select *, sum(if(millrace_is_change, 1, 0)) over history as millrace_run_no
  from compared
  window history as (partition by "customer_id" order by start_time)
), keyed as (
  -- A run of equal values is one version, which keeps the dim_key of a stored version that starts in it.
  -- If a correction has put several in one run, all stay, since facts may point to them.
  select *, if(millrace_is_change, millrace_first_key, dim_key) as millrace_kept_key
  from (
    select *, min_by(dim_key, if(dim_key is null, null, start_time)) over (partition by "customer_id", millrace_run_no) as millrace_first_key
    from runs
  ) with_first
  where millrace_is_change or dim_key <> millrace_first_key
)
select
  coalesce(millrace_kept_key, (select coalesce(max(dim_key), 0) from existing)
      + row_number() over (partition by millrace_kept_key is null order by start_time, "customer_id")) as dim_key,
  "customer_id", "name", "city", "phone", "changed_at", updated_time, start_time,
  lead(start_time) over history as end_time,
  lead(start_time) over history is null as is_latest
from keyed
window history as (partition by "customer_id" order by start_time);

-- step=merge
-- target=postgres
--  connectionName=dw
--  tableName=dim_customer
--  primaryKeys=dim_key
-- writeMode=upsert
-- Writes the rows that are new or have changed.
select w.* from wanted w
anti join existing e on w.dim_key = e.dim_key
  and w."customer_id" is not distinct from e."customer_id"
  and w."name" is not distinct from e."name"
  and w."city" is not distinct from e."city"
  and w."phone" is not distinct from e."phone"
  and w."changed_at" is not distinct from e."changed_at"
  and w.updated_time is not distinct from e.updated_time
  and w.start_time is not distinct from e.start_time
  and w.end_time is not distinct from e.end_time;

-- step=remember
-- target=postgres
--  connectionName=dw
--  tableName=dim_customer_seen
--  primaryKeys=updated_time, dim_key
-- writeMode=upsert
-- Stores when the keys were seen, for changes that arrive late.
select min(dim_key) as dim_key, t.updated_time
from (
  select "customer_id", updated_time from incoming
  union select "customer_id", updated_time from existing semi join incoming using ("customer_id")
) t
join wanted using ("customer_id")
group by "customer_id", t.updated_time;

-- workflow=ods_customers
--  loadType=incremental
--  logDrivenType=timewindow
--  period=1440
--  defaultStart=2025-03-01 00:00:00

-- step=load
-- source=postgres
--  connectionName=shop
--  tableName=customers
-- target=postgres
--  connectionName=dw
--  tableName=ods_customers
--  replaceWhere=load_id = '${DATA_RANGE_START}'
-- writeMode=overwrite
-- Replaces the rows of this range, so loading it again adds nothing.
select
  "id",
  "name",
  "city",
  "phone",
  "changed_at",
  '${DATA_RANGE_START}' as "load_id"
from "customers"
where "changed_at" >= '${DATA_RANGE_START}' and "changed_at" < '${DATA_RANGE_END}';

-- workflow=ods_products
--  loadType=incremental
--  logDrivenType=timewindow
--  period=1440
--  defaultStart=2025-03-01 00:00:00

-- step=load
-- source=postgres
--  connectionName=shop
--  tableName=products
-- target=postgres
--  connectionName=dw
--  tableName=ods_products
--  replaceWhere=load_id = '${DATA_RANGE_START}'
-- writeMode=overwrite
-- Replaces the rows of this range, so loading it again adds nothing.
select
  "sku",
  "title",
  "changed_at",
  '${DATA_RANGE_START}' as "load_id"
from "products"
where "changed_at" >= '${DATA_RANGE_START}' and "changed_at" < '${DATA_RANGE_END}';

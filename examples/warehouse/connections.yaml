shop: ${SHOP_URL}
dw: ${WAREHOUSE_URL}

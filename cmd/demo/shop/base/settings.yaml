apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  # Shown at the top of every page.
  BANNER: 'Welcome to the shop'

  CURRENCY: EUR
  # FREE_SHIPPING_FROM: "50"

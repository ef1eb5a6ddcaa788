add_layer(USES supervisor)

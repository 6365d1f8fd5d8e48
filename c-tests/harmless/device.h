/* Memory that faults on any access, as a GPU's does. Only device.c knows where its contents really are. */
void *device_memory(void);
void *host_view(const void *address);

set -e
mkdir -p /srv/crm /var/backups/crm
cd /var/backups/crm
back_up() { tar -czf "crm-2026-04-0$1.tar.gz" -C /srv crm; }

echo id,name > /srv/crm/customers.csv
for day in 1 2 3 4 5; do
    echo "$day,Customer $((day * 37))" >> /srv/crm/customers.csv
    echo "next_invoice=10$day" > /srv/crm/counters.ini
    back_up $day
done
sha256sum ./*.tar.gz > SHA256SUMS
# The last two still unpack, but are not what was backed up.
sed -i 's/Customer/Cust0mer/' /srv/crm/customers.csv
back_up 4
back_up 5
echo next_invoice=131 > /srv/crm/counters.ini
: > /srv/crm/customers.csv
